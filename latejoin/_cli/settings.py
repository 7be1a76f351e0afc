"""`latejoin settings`."""

from latejoin._cli import console, options


def settings(as_json: options.Json = False) -> None:
    """List every setting and its default.

    Give them with `--set NAME=VALUE`, or as `NAME = VALUE` lines in a `--config` file.

    Example: `latejoin settings`
    """
    from latejoin_core.settings import Settings, as_text, dashed

    fields = {dashed(name): field for name, field in Settings.model_fields.items()}
    if as_json:
        console.show_json({name: field.default for name, field in fields.items()})
        return
    console.show_table(
        ("Setting", "Default", "Meaning"),
        [
            (name, as_text(field.default) or None, field.description)
            for name, field in fields.items()
        ],
    )
