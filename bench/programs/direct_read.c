// direct_read FILE: reads all of a file with direct I/O into new memory, as a plain loader would.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const size_t piece = (size_t)1 << 26;
  const int file = argc == 2 ? open(argv[1], O_RDONLY | O_DIRECT) : -1;
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) return 1;
  char* memory = mmap(NULL, status.st_size + piece, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  for (off_t done = 0; done < status.st_size;) {
    const ssize_t count = read(file, memory + done, piece);
    if (count <= 0) return 1;
    done += count;
  }
  return 0;
}
