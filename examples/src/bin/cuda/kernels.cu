// Heat diffusion on a square plate of side n, one thread per cell.

__device__ int cell() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void heat_edge(float *plate, int n) {
    if (cell() < n * n) plate[cell()] = cell() < n ? 100.0f : 0.0f;
}

extern "C" __global__ void diffuse(float *next, const float *plate, int n) {
    const int i = cell(), x = i % n, y = i / n;
    if (y >= n) return;
    const bool is_edge = x == 0 || y == 0 || x == n - 1 || y == n - 1;
    next[i] = is_edge ? plate[i] : (plate[i - 1] + plate[i + 1] + plate[i - n] + plate[i + n]) / 4;
}

extern "C" __global__ void transpose(float *turned, const float *plate, int n) {
    if (cell() < n * n) turned[cell()] = plate[cell() % n * n + cell() / n];
}

extern "C" __global__ void sum_columns(float *sums, const float *plate, int n) {
    if (cell() >= n) return;
    float sum = 0;
    for (int y = 0; y < n; y++) sum += plate[y * n + cell()];
    sums[cell()] = sum;
}
