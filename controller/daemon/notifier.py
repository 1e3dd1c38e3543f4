"""Posts notices to a Slack-compatible webhook. Its URL is a credential, and is never logged."""

import html
import json
import logging
from collections import deque

from controller.daemon.notices import News, Notice
from controller.daemon.passes import PassRecord
from controller.model.errors import Deferred, ToolsyncError
from controller.reports.inert import inert
from controller.targets.wire import Wire, checked_address

log = logging.getLogger("toolsync")
_MOST_WAITING = 20


class Notifier:
    def __init__(self, url: str) -> None:
        self._url = checked_address(url, "TOOLSYNC_NOTIFY_URL")
        self._wire = Wire(self._url, deadline=5)
        self._news = News()
        self._waiting: deque[Notice] = deque(maxlen=_MOST_WAITING)

    def __call__(self, record: PassRecord) -> None:
        self._waiting.extend(self._news.of(record))
        while self._waiting and self._settled(self._waiting[0]):
            self._waiting.popleft()
        self._wire.close()

    def _settled(self, notice: Notice) -> bool:
        """False if it certainly did not arrive, and may on a later pass."""
        # Slack acts on <…>, and some of its imitators on a bare @name.
        text = "\n".join(html.escape(inert(line), quote=False).replace("@", "@\u200b") for line in notice.lines)
        body = json.dumps({"text": text, "mrkdwn": False, "unfurl_links": False}).encode()
        try:
            status = self._wire.exchange("POST", self._url, {"content-type": "application/json"}, body).status
        except ToolsyncError as error:
            log.warning("The '%s' notice may not have arrived (%s).", notice.event, type(error).__name__)
            return not isinstance(error, Deferred)
        if status >= 300:
            log.warning("The '%s' notice was answered with %d.", notice.event, status)
        # Any other error may follow a delivery, and a notice goes out once.
        return status not in (429, 503)
