#version 450
// The coiled shell of Spirula, the ram's horn squid, by ray marching.
//
//     spirula run examples/shell.frag --size 800x450 --engine fast --save 0=shell.png
//
// -DRAYS=3 smooths the edges, with three by three rays for each pixel.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

#ifndef RAYS
#define RAYS 1
#endif

const float TAU = 6.2831853;
const float GROWTH = 0.135;  // The coil's radius is exp(GROWTH * angle),
const float GIRTH = 0.29;    // and the tube's is this much of that.
const float MOUTH = -0.75;   // The angle at which it ends.
const float CHAMBERS = 17.0; // In each turn.
const float FLOOR = 0.3;
const vec3 SUN = vec3(0.0, -0.6, 0.8);

// The distance to the tube at an angle of the coil, from a point at `radius` and `height` in that direction.
float tube(float radius, float height, float angle) {
    float coil = exp(GROWTH * angle);
    float swell = 0.5 - 0.5 * cos(angle * CHAMBERS);
    return length(vec2(radius - coil, height)) - GIRTH * coil * (1.0 - 0.07 * swell * swell * swell);
}

// The distance to the shell, and the angle of its nearest part.
vec2 shell(vec3 p) {
    float radius = length(p.xy) + 1e-4, direction = atan(p.y, p.x);
    float turns = floor((min(log(radius) / GROWTH, MOUTH) - direction) / TAU);
    float inner = direction + TAU * turns, outer = inner + TAU;
    vec2 nearest = vec2(tube(radius, p.z, inner), inner);
    float other = outer < MOUTH ? tube(radius, p.z, outer) : 1e3;
    nearest = other < nearest.x ? vec2(other, outer) : nearest;

    // The last chamber is an open cup.
    float coil = exp(GROWTH * MOUTH), girth = GIRTH * coil;
    vec3 fromMouth = p - coil * vec3(cos(MOUTH), sin(MOUTH), 0.0);
    float ahead = dot(fromMouth.xy, vec2(-sin(MOUTH), cos(MOUTH)));
    float cup = max(length(fromMouth) - girth, ahead - 0.25 * girth);
    nearest = cup < nearest.x ? vec2(cup, MOUTH) : nearest;
    nearest.x = max(nearest.x, 0.88 * girth - length(fromMouth));
    return nearest;
}

float scene(vec3 p) {
    return min(shell(p).x, p.z + FLOOR);
}

vec3 normalAt(vec3 p) {
    vec2 e = vec2(1e-3, -1e-3);
    return normalize(e.xyy * scene(p + e.xyy) + e.yyx * scene(p + e.yyx) + e.yxy * scene(p + e.yxy) + e.xxx * scene(p + e.xxx));
}

float sunlight(vec3 p) {
    float light = 1.0, along = 0.02;
    for (int i = 0; i < 32 && along < 1.0; i++) {
        float clearance = shell(p + SUN * along).x;
        light = min(light, 6.0 * clearance / along);
        along += clamp(0.6 * clearance, 0.015, 0.08);
    }
    return smoothstep(0.0, 1.0, light);
}

float openness(vec3 p, vec3 normal) {
    float hidden = 0.0;
    for (int i = 1; i <= 4; i++) {
        float reach = 0.04 * float(i);
        hidden += (reach - scene(p + normal * reach)) / reach;
    }
    return clamp(1.0 - 0.24 * hidden, 0.0, 1.0);
}

vec3 trace(vec2 screen) {
    vec3 eye = vec3(2.0, 0.75, 2.5), forward = normalize(vec3(0.09, -0.17, 0.0) - eye);
    vec3 right = normalize(cross(forward, vec3(0.0, 0.0, 1.0))), up = cross(right, forward);
    vec3 ray = normalize(3.9 * forward + screen.x * right + screen.y * up);

    float along = (FLOOR - eye.z) / ray.z;
    for (int i = 0; i < 96; i++) {
        float clearance = scene(eye + ray * along);
        if (clearance < 4e-4) break;
        along += 0.8 * clearance;
    }
    vec3 p = eye + ray * along, normal = normalAt(p);
    vec2 nearest = shell(p);
    float grazing = 1.0 - clamp(dot(normal, -ray), 0.0, 1.0), gloss = 0.0;

    float ripple = sin(14.0 * p.y + 5.0 * p.x + 2.0 * sin(3.0 * p.x));
    vec3 surface = vec3(0.012, 0.085, 0.14) * (1.0 + 0.1 * ripple);
    if (nearest.x < p.z + FLOOR) {
        float seam = smoothstep(0.8, 1.0, -cos(nearest.y * CHAMBERS));
        vec3 pearl = 0.5 + 0.5 * cos(TAU * (0.9 * grazing + 0.03 * nearest.y) + vec3(0.0, 2.1, 4.2));
        surface = mix(mix(vec3(0.9, 0.76, 0.58), pearl, 0.1 + 0.3 * grazing), vec3(0.5, 0.2, 0.07), 0.75 * seam);
        gloss = 1.0;
    }
    float sun = sunlight(p + normal * 0.004), sky = openness(p, normal);
    vec3 lit = surface * (vec3(1.5, 1.3, 1.05) * sun * max(dot(normal, SUN), 0.0) + vec3(0.2, 0.32, 0.42) * sky);
    lit += gloss * sun * 0.9 * pow(max(dot(normal, normalize(SUN - ray)), 1e-4), 70.0);
    lit += gloss * sky * grazing * grazing * grazing * vec3(0.15, 0.4, 0.55);
    return 1.0 - exp(-1.25 * lit / (1.0 + 0.16 * dot(screen, screen)));
}

void main() {
    vec2 pixel = fwidth(uv);
    vec3 sum = vec3(0.0);
    for (int i = 0; i < RAYS * RAYS; i++) {
        vec2 at = uv + pixel * ((vec2(i % RAYS, i / RAYS) + 0.5) / float(RAYS) - 0.5);
        sum += trace((2.0 * at - 1.0) * vec2(pixel.y / pixel.x, -1.0));
    }
    color = vec4(sqrt(sum / float(RAYS * RAYS)), 1.0);
}
