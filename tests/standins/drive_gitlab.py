"""Asks the GitLab stand-in, through python-gitlab, for all that Slipway asks of it."""

import json
import sys

import gitlab


def main(url: str, token: str, path: str) -> None:
    if not url.startswith("http://127.0.0.1:"):
        sys.exit("this script only talks to a stand-in on loopback")
    project = gitlab.Gitlab(url, private_token=token).projects.get(path, statistics=True)
    merged = project.mergerequests.list(state="merged", per_page=100, get_all=True)
    named = project.mergerequests.list(iids=[3, 4], get_all=True)
    seen = {
        "merged": len(merged),
        "named": [request.state for request in named],
        "commits": len(list(named[1].commits())),
        "closes": next(named[1].closes_issues()).title,
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
