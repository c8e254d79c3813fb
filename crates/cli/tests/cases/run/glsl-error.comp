// requires: glslang
// run: run {}
#version 450
void main() {
    uint x = absent;
}
