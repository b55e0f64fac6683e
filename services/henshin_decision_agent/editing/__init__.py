"""What the console's playbook editor asks of the decision-agent: trials and suggestions."""
