"""Spreads tasks over the workers of examples/ray.yaml, and says where they ran."""

import socket
from collections import Counter

import ray


def square(number: int) -> tuple[str, int]:
    return socket.gethostname(), number * number


def main() -> None:
    ray.init(address="auto")
    task = ray.remote(square).options(scheduling_strategy="SPREAD")
    results: list[tuple[str, int]] = ray.get([task.remote(number) for number in range(100)])
    print("sum of squares:", sum(value for _, value in results))
    for pod, count in sorted(Counter(pod for pod, _ in results).items()):
        print(f"{pod} ran {count} tasks")


if __name__ == "__main__":
    main()
