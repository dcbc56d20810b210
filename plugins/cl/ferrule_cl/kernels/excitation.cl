// Squeeze and excitation: scales the channels of an NHWC image by gates, which two small layers make of their means.
// The grid's second axis is the image. Each work-group computes the gates itself, which is quicker than three launches.
#include "activation.cl"

typedef struct {
    int pixels, hidden;
    Divisor quads;                         // Of channels.
    int parts, part_stride, image_stride;  // Of the partial sums of the channels, in quads.
} Excitation;

#define MOST_SLICES 32
#define FOR_EACH_SHARED(i, count) for (int i = get_local_id(0); i < (count); i += get_local_size(0))

// Replaces `vector` by its product with a matrix or, unless `weighted`, by the sum of the matrix's rows.
INLINE void multiply(local float4 *vector, bool weighted, global const float4 *matrix, int rows, int quads, int stride,
                     local float4 *partial) {
    const int slices = clamp((int)get_local_size(0) / quads, 1, min(rows, MOST_SLICES));
    FOR_EACH_SHARED(i, quads * slices) {
        float4 sum = 0;
#pragma unroll 8
        for (int row = i / quads; row < rows; row += slices)
            sum += (weighted ? ((local float *)vector)[row] : 1) * matrix[row * stride + i % quads];
        partial[i] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_SHARED(i, quads) {
        float4 sum = 0;
        for (int slice = 0; slice < slices; slice++) sum += partial[slice * quads + i];
        vector[i] = sum;
    }
}

INLINE float open_gate(float x, Activation f) { return GATE_ACTIVATION; }

// Each matrix is [inputs][outputs], and is followed by a row of biases.
kernel void excitation(TENSOR(const float4, input), TENSOR(const float4, sums), TENSOR(const float4, hiding),
                       TENSOR(const float4, gating), TENSOR(float4, output), local float4 *vector,
                       local float4 *partial, const Excitation p, const Response first, const Response second) {
    LOCATE(input), LOCATE(sums), LOCATE(hiding), LOCATE(gating), LOCATE(output);
    const int image = get_group_id(1), quads = p.quads.value, size = p.pixels * quads;
    const int hidden = p.hidden, hidden_quads = (hidden + 3) / 4;

    multiply(vector, false, sums + image * p.image_stride, p.parts, quads, p.part_stride, partial);
    FOR_EACH_SHARED(i, quads) vector[i] /= p.pixels;
    barrier(CLK_LOCAL_MEM_FENCE);

    multiply(vector, true, hiding, 4 * quads, hidden_quads, hidden_quads, partial);
    FOR_EACH_SHARED(i, hidden_quads) {
        const float4 x = vector[i] + hiding[4 * quads * hidden_quads + i];
        vector[i] = RESPOND(activate, x, first);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    multiply(vector, true, gating, hidden, quads, quads, partial);
    FOR_EACH_SHARED(i, quads) {
        const float4 x = vector[i] + gating[hidden * quads + i];
        vector[i] = RESPOND(open_gate, x, second);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 4
    for (int i = get_global_id(0); i < size; i += get_global_size(0))
        output[image * size + i] = input[image * size + i] * vector[i - quotient(i, p.quads) * quads];
}
