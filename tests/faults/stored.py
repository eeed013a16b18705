"""Writes stories to a server, and reads what it has."""

from tests.support.app_client import Tab, chain
from tests.support.servers import wait_until


def texts(server):
    tab = Tab(server)
    found = (tab.call("GET", f"stories/{each['id']}") for each in tab.call("GET", "stories")["stories"])
    return {each["story"]["title"]: [it["text"][:20] for it in each["nodes"]] for each in found}


def troubles(server):
    return wait_until(lambda: Tab(server).call("GET", "controls")["troubles"])


def write(server, *titles):
    return [
        Tab(server).create(add=chain(f"Of {title}".ljust(20) + f"<{title}>" * 5000), title=title) for title in titles
    ]


def written(*titles):
    return {title: [f"Of {title}".ljust(20)] for title in titles}
