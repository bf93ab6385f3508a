"""Compares the Fortran constants and structs with the C headers, by asking both compilers.

Usage: mirrors.py C_COMPILER FORTRAN_COMPILER
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TYPES = ROOT / "bindings/fortran/sketchfit_types.f90"


def output(compiler, folder, name, lines, *arguments):
    Path(folder, name).write_text("\n".join(lines) + "\n")
    subprocess.run([compiler, *arguments, name, "-o", "program"], cwd=folder, check=True)
    return subprocess.check_output(["./program"], cwd=folder, text=True).split()


source = TYPES.read_text()
facts, declarations = [], []
for name in re.findall(r"SKF_\w+", "".join(re.findall(r"enumerator.*\n", source))):
    facts.append((name, name))
for i, (struct, body) in enumerate(
    re.findall(r"bind\(c\) :: (\w+)(.*?)end type", source, re.DOTALL)
):
    declarations.append(f"type({struct}) :: s{i}")
    facts.append((f"sizeof({struct})", f"c_sizeof(s{i})"))
    for kind, field in (
        (line[0], field)
        for line in re.findall(r"(\w+).*::(.*)", body)
        for field in line[1].split(",")
    ):
        field = field.split("=")[0].strip()
        member = f"(({struct} *)0)->{field}"
        facts.append((f"offsetof({struct}, {field})", f"loc(s{i}%{field}) - loc(s{i})"))
        facts.append((f"sizeof({member})", f"sizeof(s{i}%{field})"))
        facts.append((f"_Generic({member}, double: 1, default: 0)", str(int(kind == "real"))))

c = ["#include <sketchfit/sketchfit.h>", "#include <stdio.h>", "int main(void) {"]
c += [f'printf("%d\\n", (int)({fact}));' for fact, _ in facts] + ["}"]
fortran = [
    "use iso_c_binding",
    "use sketchfit_types",
    *declarations,
    *(f"print *, {fact}" for _, fact in facts),
    "end",
]
with tempfile.TemporaryDirectory() as folder:
    expected = output(sys.argv[1], folder, "facts.c", c, f"-I{ROOT}/include")
    found = output(sys.argv[2], folder, "facts.f90", fortran, TYPES)
assert len(expected) == len(found) == len(facts) > 300
differences = [
    (fact[0], *pair) for fact, *pair in zip(facts, expected, found) if pair[0] != pair[1]
]
assert not differences, differences
