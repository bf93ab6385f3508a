/* sketchfit: least squares on GPUs and CPUs. This is the one header to include. */
#ifndef SKETCHFIT_H
#define SKETCHFIT_H

#include <sketchfit/basis.h>
#include <sketchfit/batched.h>
#include <sketchfit/context.h>
#include <sketchfit/design.h>
#include <sketchfit/image.h>
#include <sketchfit/iterative.h>
#include <sketchfit/jobs.h>
#include <sketchfit/lstsq.h>
#include <sketchfit/model.h>
#include <sketchfit/operator.h>
#include <sketchfit/plan.h>
#include <sketchfit/ranks.h>
#include <sketchfit/recover.h>
#include <sketchfit/regression.h>
#include <sketchfit/scores.h>
#include <sketchfit/sketch.h>
#include <sketchfit/sparse.h>
#include <sketchfit/stream.h>
#include <sketchfit/surrogate.h>
#include <sketchfit/types.h>

#endif
