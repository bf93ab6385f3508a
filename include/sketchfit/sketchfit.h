/* sketchfit: least squares on GPUs and CPUs. This is the one header to include. */
#ifndef SKETCHFIT_H
#define SKETCHFIT_H

#include <sketchfit/batched.h>
#include <sketchfit/context.h>
#include <sketchfit/design.h>
#include <sketchfit/jobs.h>
#include <sketchfit/lstsq.h>
#include <sketchfit/plan.h>
#include <sketchfit/scores.h>
#include <sketchfit/sketch.h>
#include <sketchfit/stream.h>
#include <sketchfit/types.h>

#endif
