import numpy as np

from jaxvfi.evaluation.edge_error import edge_error

STEP = np.full((16, 32, 3), 50, np.uint8)
STEP[:, 16] = 125
STEP[:, 17:] = 200


def test_only_errors_within_two_pixels_of_an_edge_count():
    def with_column_off(column):
        frame = STEP.copy()
        frame[:, column] -= 10
        return edge_error(frame, STEP)

    assert [with_column_off(column) for column in range(12, 21)] == [0, 0, 2, 2, 2, 2, 2, 0, 0]


def test_the_edges_are_the_truths_and_a_flat_truth_is_scored_whole():
    assert edge_error(STEP, np.zeros_like(STEP)) == STEP.mean()
