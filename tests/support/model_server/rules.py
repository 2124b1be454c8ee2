"""What every service asks of a request. Each fault is a 400 there."""

MAX_CACHE_MARKS = 4


def faults(request, service):
    spoken = [turn for turn in request.turns if turn.role != "system"]
    if not spoken or spoken[0].role != "user" or spoken[-1].role == "assistant":
        yield "the conversation must start and end with the user's turn"
    if sum(turn.cached for turn in request.turns) > MAX_CACHE_MARKS:
        yield f"at most {MAX_CACHE_MARKS} blocks may be marked for caching"
    unanswered = []
    for index, turn in enumerate(request.turns):
        if turn.role == "system":
            continue
        if turn.role == "tool" and turn.answers in unanswered:
            unanswered.remove(turn.answers)
        elif turn.role == "tool":
            yield f"turn {index} is the result of no call"
        elif unanswered:
            yield f"a call has no result before turn {index}"
        if not turn.text.strip() and not turn.calls:
            yield f"turn {index} is empty"
        if turn.calls:
            unanswered = list(turn.calls)
            if not request.tools:
                yield "a conversation with calls must define its tools"
            if service.thinks and not turn.signature:
                yield f"the call in turn {index} lacks its reasoning"
        if service.thinks and turn.signature and turn.signature != request.signature(index):
            yield f"the reasoning in turn {index} was signed after another prefix"
