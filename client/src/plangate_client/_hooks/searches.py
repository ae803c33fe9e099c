"""Claude Code's Grep opens hidden files, such as a `.env` that is not ignored, though its input does not say so."""

from plangate_client._hooks import Json

_WITHOUT_HIDDEN = "!.*"
_NOTE = "This search leaves out hidden files and folders. To search one, give it as the path."


def narrowed(event: dict[str, Json]) -> dict[str, Json] | None:
    """The input of a search that has no filter, with one that leaves those files out. Plangate is asked about that."""
    args = event.get("tool_input")
    if (event["hook_event_name"], event.get("tool_name")) != ("PreToolUse", "Grep") or not isinstance(args, dict):
        return None
    given = str(args.get("glob") or "").replace(",", " ").split()
    is_filtered = not all(glob.startswith("!") for glob in given)
    return None if is_filtered else args | {"glob": f"{args.get('glob') or ''} {_WITHOUT_HIDDEN}".strip()}


def with_input(output: dict[str, Json], args: dict[str, Json]) -> dict[str, Json]:
    """Plangate's answer, made to run the narrowed search unless it refuses it or has an edit of its own."""
    answer = output.get("hookSpecificOutput", {})
    if answer.get("permissionDecision") == "deny" or "updatedInput" in answer:
        return output
    context = " ".join(filter(None, [answer.get("additionalContext"), _NOTE]))
    changed = {"hookEventName": "PreToolUse", "updatedInput": args, "additionalContext": context}
    return {"hookSpecificOutput": answer | changed}
