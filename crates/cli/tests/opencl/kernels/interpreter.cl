// global: 32; local: 8; arguments: u32[96] u32[32]
kernel void interpreter(global const uchar *programs, global uint *out) {
    global const uchar *code = programs + 12 * get_global_id(0), *end = code + 12;
    uint stack[8] = {1, 2, 3}, top = 2;
next:
    if (code == end) goto done;
    switch (*code++ % 9) {
    case 0: if (top < 7) stack[++top] = code[-1]; goto next;
    case 1: stack[top] *= 31;
    case 2:
    case 3: if (top > 0) { top--; stack[top] += stack[top + 1]; } break;
    case 5: while (stack[top] % 3 == 0 && stack[top] > 0) { stack[top] /= 3; if (stack[top] == 1) goto done; } break;
    case 8: if (end - code > 2) code += 2; goto next;
    default: stack[top] = ~stack[top];
    }
    stack[0] ^= top;
    goto next;
done:
    out[get_global_id(0)] = stack[top] + stack[0] * (uint)(end - code);
}
