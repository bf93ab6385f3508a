/* Tail probabilities and quantiles, good to about ten digits up to 1e9 degrees of freedom. */
#ifndef SKF_MODEL_DISTRIBUTIONS_H
#define SKF_MODEL_DISTRIBUTIONS_H

/* The probability that an F variable exceeds f. */
double skf_f_tail(double f, double numerator_df, double denominator_df);

/* The probability that Student's t lies further from 0 than this. */
double skf_t_tails(double t, double df);

/* The t within which, on either side of 0, lies the probability `confidence`. */
double skf_t_width(double confidence, double df);

#endif
