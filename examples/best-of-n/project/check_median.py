import unittest

from median import median


class Median(unittest.TestCase):
    def test_the_order_does_not_matter(self) -> None:
        self.assertEqual(median([9, 1, 5]), 5)

    def test_an_even_count_takes_the_mean_of_the_middle_two(self) -> None:
        self.assertEqual(median([1, 2, 4, 9]), 3)

    def test_the_list_is_left_alone(self) -> None:
        numbers = [9.0, 1.0, 5.0]
        median(numbers)
        self.assertEqual(numbers, [9, 1, 5])
