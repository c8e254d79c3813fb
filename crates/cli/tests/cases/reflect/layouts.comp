// requires: glslang
// mask: word \d+
// mask: "(id|pointer)": \d+|"uses": [^\]]*\]
// run: reflect {} --spec WIDTH=3 --spec 7=16
// run: reflect {} --json
// run: reflect {} --spec WIDTH=0 -o out.txt
#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x_id = 7) in;
layout(constant_id = 0) const uint WIDTH = 2;
layout(constant_id = 1) const bool FAST = true;
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; int value; };
layout(push_constant) uniform Push { Node head; };
layout(binding = 0, std140) readonly buffer Rows { layout(row_major) mat3x2 turn; float weights[]; } rows;
shared float sums[WIDTH];
void main() { sums[0] = FAST ? rows.weights[0] : float(head.value); }
