/* The leaves of the instruction set that includes this file. */
#include "cpu/leaves/load.inc"
#include "cpu/leaves/products.inc"
#include "cpu/leaves/reflect.inc"
#include "cpu/leaves/signed.inc"
#include "cpu/leaves/sparse.inc"
#include "cpu/leaves/substitute.inc"

#include "cpu/leaves/random.inc"
#include "cpu/leaves/row_squares.inc"

#include "cpu/batched/bundle.inc"

const skf_leaves LEAVES = {.name = LEAVES_NAME,
                           .load = load,
                           .take_roots = take_roots,
                           .maxima = maxima,
                           .narrow = narrow,
                           .subtract = subtract,
                           .solve = solve,
                           .reflect = reflect,
                           .products = products,
                           .single_products = single_products,
                           .squares = squares,
                           .add_signed = add_signed,
                           .add_band = add_band,
                           .draw_words = draw_words,
                           .make_normals = make_normals,
                           .row_squares = row_squares,
                           .absorb = absorb,
                           .add_extended = add_extended,
                           .mixture_square = mixture_square,
                           .lanes = LANES,
                           .solve_bundle = solve_bundle,
                           .factor_design = factor_design};
