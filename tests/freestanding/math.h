/* Csmith includes this for programs with floats, which the tests do not ask for. */
float fabsf(float value);
double fabs(double value);
