from collections.abc import Callable
TokenCounter = Callable[[str], int]
def estimate_tokens(text: str) -> int:
    return (len(text.encode("utf-8", "surrogatepass")) + 2) // 3
