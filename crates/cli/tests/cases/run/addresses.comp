// requires: glslang
// run: run {} --push '&first' --buffer 'first={"next": "&second", "value": 1}' --buffer 'second={"next": "&third", "value": 20}' --buffer 'third={"next": 0, "value": 300}' --buffer 'sum=[0, 0]' --repeat 2 --print sum --print third
// run: run {} --push '&both+16' --buffer 'both=u64:0,5,&both,7' --buffer 'sum=[0, 0]' --print sum
// run: run {} --push '&absent' --buffer 'sum=[0, 0]'
// run: run {} --buffer 'sum=[0, 0]'
#version 450
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; int value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Word { int value; };
layout(push_constant) uniform Push { Node head; };
layout(binding = 0) buffer Sum { int sum[2]; };

void main() {
    for (Node node = head; uvec2(node) != uvec2(0); node = node.next) sum[0] += node.value++;
    // The same place, by arithmetic on the address.
    sum[1] = Word(uvec2(head))[2].value;
}
