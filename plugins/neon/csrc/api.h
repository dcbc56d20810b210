/* What Python and C share. cffi reads these files too, so they hold only declarations. */

#include "api/common.h"
#include "api/general.h"
#include "api/floats.h"
#include "api/quantised.h"
#include "api/run.h"
