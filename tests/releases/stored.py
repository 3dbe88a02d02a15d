"""A release's folder: its backup as plain text, what it answered, and its migrations' hashes."""

import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

from tenure.db.backup import MANIFEST, Manifest
from tenure.db.migrate import SCRIPTS

HERE = Path(__file__).parent


@dataclass
class Release:
    folder: Path

    def read(self, name):
        # As text, so that the line ends of a checkout do not matter.
        return (self.folder / name).read_text(encoding="utf-8")

    def load(self, name):
        return json.loads(self.read(name))

    def save(self, name, value):
        text = json.dumps(value, indent=1, ensure_ascii=False)
        (self.folder / name).write_text(text + "\n", encoding="utf-8")

    @property
    def manifest(self):
        return Manifest.model_validate_json(self.read(MANIFEST))

    def rows(self, table):
        """As COPY wrote them. An empty table has no file."""
        return self.read(f"rows/{table}.tsv").encode() if self.manifest.tables[table].rows else b""

    def unpack(self, backup):
        (self.folder / "rows").mkdir(parents=True)
        with ZipFile(backup) as archive:
            self.save(MANIFEST, json.loads(archive.read(MANIFEST)))
            for table in self.manifest.tables:
                if rows := archive.read(table):
                    (self.folder / f"rows/{table}.tsv").write_bytes(rows)

    def pack(self, backup):
        with ZipFile(backup, "w") as archive:
            archive.writestr(MANIFEST, self.read(MANIFEST))
            for table in self.manifest.tables:
                archive.writestr(table, self.rows(table))


def releases():
    return [Release(path) for path in sorted(HERE.glob("[0-9]*"))]


def migration_hashes(through):
    """Of every file of the migrations up to this revision."""
    versions = SCRIPTS / "versions"
    return {
        name: sha256(path.read_text(encoding="utf-8").encode()).hexdigest()
        for path in sorted([*versions.glob("[0-9]*.py"), *versions.glob("[0-9]*/*.sql")])
        if (name := path.relative_to(versions).as_posix())[:4] <= through
    }


async def ask(tenure, token, question):
    """A question is a path with a query, or a path with a body to post."""
    response = await tenure.http.request(
        "POST" if "body" in question else "GET",
        question["path"],
        json=question.get("body"),
        headers={"Authorization": f"Bearer {token}"},
    )
    assert response.is_success, f"{question['path']}: {response.text}"
    return response.json()
