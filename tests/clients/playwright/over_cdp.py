"""Drives the box's browser from outside. Prints what it saw."""

import json
import os
import sys

from playwright.sync_api import Error, sync_playwright

cdp = json.loads(os.environ["CDP"])
with sync_playwright() as playwright:
    connect = playwright.chromium.connect_over_cdp
    refusals = []
    for url, headers in [
        (cdp["endpoint"], {}),
        (cdp["endpoint"] + "/" + "0" * len(cdp["token"]), {}),
        (cdp["url"], {"Origin": "http://evil.example"}),
    ]:
        try:
            connect(url, headers=headers)
        except Error as error:
            refusals.append(error.message)
    connect(cdp["endpoint"], headers={"Authorization": f"Bearer {cdp['token']}"}).close()

    browser = connect(cdp["url"])
    [page] = browser.contexts[0].pages
    found = page.input_value("#user")
    page.fill("#user", sys.argv[1])
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#ask")
    seen = {"found": found, "refusals": refusals, "image": page.screenshot()[:4].hex()}
    browser.close()
print(json.dumps(seen))
