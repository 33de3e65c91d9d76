// A library for ctypes. Its store is made by a thread of OpenMP's, which runs no Python.

int omp_get_thread_num(void);  // NOLINT(readability-identifier-naming): the name is OpenMP's.

void storeOnSecondThread(volatile int* cell, int value) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) *cell = value;
}
