#pragma once

/* The value of --frames. */
enum frame_selection {
	FRAMES_MIXED,
	FRAMES_ALL,
	FRAMES_PYTHON,
	FRAMES_NATIVE,
};
