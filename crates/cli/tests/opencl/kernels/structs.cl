// global: 16; local: 4; arguments: u32[128] u32[128]
typedef struct { char tag; short weights[3]; int2 at; union { uint word; uchar bytes[4]; } as; long key; } Item;
typedef struct __attribute__((packed)) { uchar first; uint second; } Tight;

__attribute__((noinline)) Item blend(Item left, const Item *right) {
    left.tag ^= right->as.bytes[2];
    for (int k = 0; k < 3; k++) left.weights[k] += right->weights[2 - k];
    left.at = left.at.yx ^ right->at;
    left.key ^= (long)right->tag * left.weights[1];
    return left;
}

kernel void structs(global const Item *in, global Item *out) {
    size_t i = get_global_id(0);
    Item other = in[15 - i], sum = blend(in[i], &other);
    sum.as.word ^= ((global const Tight *)in)[i].second;
    out[i].tag = sum.tag;
    for (int k = 0; k < 3; k++) out[i].weights[k] = sum.weights[k];
    out[i].at = sum.at;
    out[i].as = sum.as;
    out[i].key = sum.key;
}
