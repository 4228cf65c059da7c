#include <gort-sim.h>
