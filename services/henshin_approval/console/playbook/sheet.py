"""Maps the editor's fields to the parts of an action, a knowledge page, or the greeting and signature."""

from dataclasses import dataclass

from henshin_approval.console.site import Visit
from henshin_contracts import WRITE_REPLY, Playbook
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.parts import BUILT_IN, SHARED, Parts, tidy
from henshin_runtime.sources.csv_tables import column_name


@dataclass(frozen=True)
class Sheet:
    kind: str
    """`action`, `page` or `shared`."""
    name: str = ""
    new: bool = False

    @classmethod
    def of(cls, visit: Visit) -> "Sheet":
        """The address names what exists. Something new takes its name from the form."""
        _, query = visit.formatter, visit.request.query_params
        if (kind := query.get("new")) in ("action", "page"):
            name = " ".join(visit.text("name").split())
            return cls(kind, column_name(name) if kind == "action" else name.removesuffix(".md"), new=True)
        for kind in ("action", "page", "shared"):
            if query.get(kind):
                return cls(kind, query[kind])
        raise Refused("file_missing", _("The playbook has no such action or page."))

    @property
    def query(self) -> dict[str, str]:
        return {"new": self.kind} if self.new else {self.kind: self.name}

    def fields(self, playbook: Playbook) -> dict[str, str]:
        """The part that each of the form's fields holds."""
        languages, name = playbook.mailbox.languages, self.name
        if self.kind == "page":
            return {"text": f"knowledge/{name}.md"}
        if self.kind == "shared":
            return {f"{kind}.{one}": f"{kind}/{one}" for one in languages for kind in SHARED}
        lists = {"examples": f"examples/{name}", "cases": f"cases/{name}"}
        if name in BUILT_IN and not self.new:
            return lists
        words = {"description": f"description/{name}"}
        words |= {f"template.{one}": f"template/{name}/{one}" for one in languages}
        taught = name != WRITE_REPLY and (name in playbook.menu or name not in playbook.actions)
        return words | lists if taught or self.new else words

    def exists_in(self, parts: Parts) -> bool:
        if self.kind == "action":
            return self.name in BUILT_IN or f"description/{self.name}" in parts
        return self.kind == "shared" or f"knowledge/{self.name}.md" in parts

    def shown(self, playbook: Playbook, parts: Parts) -> dict[str, str]:
        return {field: parts.get(part, "") for field, part in self.fields(playbook).items()}

    def typed(self, visit: Visit, playbook: Playbook) -> Parts:
        """A field that the form did not send stays as it is. Unticked boxes send nothing, hence `listed`."""
        typed = {}
        for field, part in self.fields(playbook).items():
            if field in visit.form or (field == "cases" and "listed" in visit.form):
                typed[part] = tidy(part, "\n".join(visit.texts(field)))
        return typed
