"""Generated source files, migrations and history."""

from collections.abc import Iterator

NOUNS = ("invoice", "cart", "user", "order", "refund", "report", "session")
FUNCTIONS_PER_FILE = 12
FUNCTIONS = {
    "py": """\
def {name}(items, rate):
    # Adds up the items that are not free.
    paid = [item.price for item in items if item.price > {number}]
    return {callee}(paid, rate) + sum(paid) * rate

""",
    "ts": """\
export function {name}(items: Item[], rate: number): number {{
  const paid = items.filter((item) => item.price > {number});
  return {callee}(paid, rate) + paid.length * rate;
}}

""",
    "rs": """\
pub fn {name}(items: &[Item], rate: u64) -> u64 {{
    let paid: Vec<_> = items.iter().filter(|item| item.price > {number}).collect();
    {callee}(&paid, rate) + paid.len() as u64 * rate
}}

""",
}


def function_name(file: int, place: int) -> str:
    return f"{NOUNS[(file + place) % len(NOUNS)]}_total_{file}_{place}"


def source_path(file: int) -> str:
    extension = list(FUNCTIONS)[file % len(FUNCTIONS)]
    return f"src/{file // 50:03}/{NOUNS[file % len(NOUNS)]}_{file}.{extension}"


def code(count: int) -> dict[str, str]:
    """Files of about 2 kB, whose functions call those of the next file."""

    def text(file: int) -> str:
        return "".join(
            FUNCTIONS[source_path(file)[-2:]].format(
                name=function_name(file, place),
                callee=function_name((file + 1) % count, place),
                number=place,
            )
            for place in range(FUNCTIONS_PER_FILE)
        )

    return {source_path(file): text(file) for file in range(count)}


def migrations(numbers: range) -> dict[str, str]:
    files = {}
    for n in numbers:
        stem = f"migrations/{n:04}_table"
        files[f"{stem}.up.sql"] = f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY);\n"
        files[f"{stem}.down.sql"] = f"DROP TABLE t{n};\n"
    return files


def import_stream(branch: str, commits: Iterator[tuple[str, dict[str, str]]]) -> str:
    """What `git fast-import` needs to add commits, each a message and files, to `branch`."""

    def data(text: str) -> str:
        return f"data {len(text.encode())}\n{text}\n"

    parts = []
    for number, (message, files) in enumerate(commits):
        parts.append(f"commit refs/heads/{branch}\n")
        parts.append(f"committer Bench <bench@example.com> now\n{data(message)}")
        if number == 0:
            parts.append(f"from refs/heads/{branch}^0\n")
        parts += (
            f"M 100644 inline {path}\n{data(text)}" for path, text in files.items()
        )
    return "".join(parts)
