def median(numbers: list[float]) -> float:
    return numbers[len(numbers) // 2]
