"""Write the Python reference from the docstrings: python docs/reference.py FILE.html"""

import inspect
import re
import sys
from pathlib import Path

import pdoc.doc
import pdoc.render

import latejoin


def trim(kind: pdoc.doc.Class) -> None:
    """Hide a class's internal members, and describe each field by the comment beside it."""
    # A class that has internal members lists the others after "Public:" in its docstring.
    listed = re.findall(r"`(\w+)`", kind.docstring.partition("Public:")[2])
    comments = dict(re.findall(r"(?m)^    (\w+): .*  # (.+)$", inspect.getsource(kind.obj)))
    for name, member in kind.members.items():
        made_by_us = name == "__init__" and kind.obj is not latejoin.Classifier
        if made_by_us or (listed and name not in listed):
            member.docstring = "@private"
        elif name in comments:
            member.docstring = comments[name]


def page() -> str:
    # pdoc does not see a name that is imported on first use.
    vars(latejoin).update({name: getattr(latejoin, name) for name in latejoin.__all__})
    latejoin.__all__.sort(key=lambda name: not inspect.isfunction(getattr(latejoin, name)))
    module = pdoc.doc.Module(latejoin)
    for member in module.members.values():
        if isinstance(member, pdoc.doc.Class):
            trim(member)
    pdoc.render.configure(docformat="google", show_source=False, search=False)
    html = pdoc.render.html_module(module, {"latejoin": module})
    # Signatures name each type by its internal home, which is no business of the reader's.
    dot = r'(\.|</span><span class="o">\.</span><span class="n">)'  # plain, or highlighted
    return re.sub(rf"\b(latejoin_core|onboarding){dot}([a-z_]+{dot})+(?=[A-Z])", "", html)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page(), "utf-8")
    print(f"Wrote {out}: open it in a browser.")
