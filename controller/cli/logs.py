"""The daemon's log on stderr, for a person or as a JSON object a line."""

import json
import logging
import sys
from datetime import UTC, datetime

from controller.cli.output import report_for

_STYLES = {"WARNING": ("yellow",), "ERROR": ("red",)}


def start_logging(*, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter() if as_json else _TextFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("toolsync").setLevel(logging.INFO)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        paint = report_for(sys.stderr).paint
        first, *rest = (paint(line, *_STYLES.get(record.levelname, ())) for line in record.getMessage().split("\n"))
        commit = getattr(record, "fields", {}).get("commit")
        head = f"{paint(self.formatTime(record, '%Y-%m-%d %H:%M:%S'), 'dim')} {first}"
        return "\n    ".join([head + (paint(f" [{commit[:8]}]", "dim") if commit else ""), *rest])


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(entry | getattr(record, "fields", {}))
