//! Vectors and matrices of each size and width. The operands are small, so that one loose bound
//! holds for all.

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::{FLOATS, Float};

/// Checks `kernel` on `count` multiples of 1/8 from -2 to 2, wherever `reference` has results.
fn check(
    kernel: &Kernel,
    float: Float,
    count: usize,
    reference: impl Fn(&[f64]) -> Option<Vec<f64>>,
) {
    let rng = &mut Rng::with_seed(1);
    let wanted = |row: &[u64]| {
        reference(
            &row.iter()
                .map(|&bits| float.decode(bits))
                .collect::<Vec<_>>(),
        )
    };
    let rows = std::iter::repeat_with(|| {
        (0..count)
            .map(|_| float.encode(f64::from(rng.i8(-16..=16)) / 8.0))
            .collect::<Vec<_>>()
    });
    kernel.satisfies(
        rows.filter(|row| wanted(row).is_some()).take(64).collect(),
        |row, found| {
            let wanted = wanted(row)?;
            let error =
                32.0 * float.ulp(wanted.iter().fold(2.0, |most, value| value.abs().max(most)));
            let is_close = wanted
                .iter()
                .zip(found)
                .all(|(wanted, &found)| (float.decode(found) - wanted).abs() <= error);
            (!is_close || wanted.len() != found.len()).then(|| format!("{wanted:?}"))
        },
    );
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `p * a + q * b`.
fn blend(p: f64, a: &[f64], q: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| p * a + q * b).collect()
}

#[test]
fn vectors() {
    type Reference = fn(&[&[f64]]) -> Option<Vec<f64>>;
    let table: [(&str, &str, Reference); 11] = [
        ("OpDot", "V V -> S", |x| Some(vec![dot(x[0], x[1])])),
        ("OpVectorTimesScalar", "V S -> V", |x| {
            Some(blend(x[1][0], x[0], 0.0, x[0]))
        }),
        ("Length", "V -> S", |x| Some(vec![dot(x[0], x[0]).sqrt()])),
        ("Distance", "V V -> S", |x| {
            Some(blend(1.0, x[0], -1.0, x[1])).map(|d| vec![dot(&d, &d).sqrt()])
        }),
        ("Normalize", "V -> V", |x| {
            Some(dot(x[0], x[0]))
                .filter(|&square| square > 0.0)
                .map(|square| blend(square.powf(-0.5), x[0], 0.0, x[0]))
        }),
        ("FaceForward", "V V V -> V", |x| {
            Some(blend(
                if dot(x[2], x[1]) < 0.0 { 1.0 } else { -1.0 },
                x[0],
                0.0,
                x[0],
            ))
        }),
        ("Reflect", "V V -> V", |x| {
            Some(blend(1.0, x[0], -2.0 * dot(x[1], x[0]), x[1]))
        }),
        ("Refract", "V V S -> V", |x| {
            let cosine = dot(x[1], x[0]);
            let eta = x[2][0];
            let k = 1.0 - eta * eta * (1.0 - cosine * cosine);
            let bent = if k < 0.0 {
                vec![0.0; x[0].len()]
            } else {
                blend(eta, x[0], -eta * cosine - k.sqrt(), x[1])
            };
            (k.abs() > 0.25 && cosine.abs() <= 1.0).then_some(bent)
        }),
        ("FMix", "V V V -> V", |x| {
            Some(
                (0..x[0].len())
                    .map(|n| x[0][n] + (x[1][n] - x[0][n]) * x[2][n])
                    .collect(),
            )
        }),
        ("SmoothStep", "V V V -> V", |x| {
            let t = |n: usize| {
                (x[0][n] < x[1][n])
                    .then(|| ((x[2][n] - x[0][n]) / (x[1][n] - x[0][n])).clamp(0.0, 1.0))
            };
            (0..x[0].len())
                .map(|n| t(n).map(|t| 3.0 * t * t - 2.0 * t * t * t))
                .collect()
        }),
        ("Cross", "V V -> V", |x| {
            Some(
                [(1, 2), (2, 0), (0, 1)]
                    .map(|(j, k)| x[0][j] * x[1][k] - x[0][k] * x[1][j])
                    .into(),
            )
        }),
    ];
    for ((name, signature, reference), float) in table
        .into_iter()
        .flat_map(|row| FLOATS.map(|float| (row, float)))
    {
        for size in if name == "Cross" {
            3..=3
        } else {
            1 + usize::from(name.starts_with("Op"))..=4
        } {
            let scalar = format!("f{}", float.bits);
            let vector = if size == 1 {
                scalar.clone()
            } else {
                format!("v{size}{scalar}")
            };
            let operands = signature.split_once("->").unwrap().0;
            let count = operands.matches('V').count() * size + operands.matches('S').count();
            let kernel =
                Kernel::instruction(name, signature.replace('V', &vector).replace('S', &scalar));
            check(&kernel, float, count, |values| {
                reference(&values.chunks(size).collect::<Vec<_>>())
            });
        }
    }
}

/// A number of columns and of rows. One column is a vector, and one row of that a scalar.
type Shape = (usize, usize);

/// An instruction whose operands and result, of these shapes, are passed as their columns.
fn on_matrices(name: &str, float: Float, operands: &[Shape], result: Shape) -> Kernel {
    let ty = |shape| match shape {
        (1, 1) => format!("f{}", float.bits),
        (1, rows) => format!("v{rows}f{}", float.bits),
        (columns, rows) => format!("m{columns}x{rows}f{}", float.bits),
    };
    let columns = |&(columns, rows): &Shape| format!(" {}", ty((1, rows))).repeat(columns);
    let mut body = String::new();
    let mut arguments = String::new();
    let mut names = 'a'..;
    for (n, &shape) in operands.iter().enumerate() {
        let parts: String = names
            .by_ref()
            .take(shape.0)
            .map(|name| format!(" %{name}"))
            .collect();
        let op = if shape.0 == 1 {
            "OpCopyObject"
        } else {
            "OpCompositeConstruct"
        };
        body += &format!("%operand{n} = {op} %{}{parts}\n", ty(shape));
        arguments += &format!(" %operand{n}");
    }
    let id = if result.0 == 1 { "%r" } else { "%whole" };
    let result_type = ty(result);
    body += &if name.starts_with("Op") {
        format!("{id} = {name} %{result_type}{arguments}\n")
    } else {
        format!("{id} = OpExtInst %{result_type} %glsl {name}{arguments}\n")
    };
    for (n, name) in (0..result.0).zip('r'..).filter(|_| result.0 > 1) {
        body += &format!(
            "%{name} = OpCompositeExtract %{} %whole {n}\n",
            ty((1, result.1))
        );
    }
    Kernel::new(
        format!(
            "{} ->{}",
            operands.iter().map(columns).collect::<String>(),
            columns(&result)
        ),
        body,
    )
}

/// The product of matrices that lie column by column, the first with `rows` rows.
fn product(a: &[f64], rows: usize, b: &[f64]) -> Vec<f64> {
    let entry = |column: &[f64], row: usize| {
        column
            .iter()
            .enumerate()
            .map(|(k, b)| a[k * rows + row] * b)
            .sum()
    };
    b.chunks(a.len() / rows)
        .flat_map(|column| (0..rows).map(move |row| entry(column, row)))
        .collect()
}

/// By expansion along the first column.
fn determinant(m: &[f64]) -> f64 {
    if m.is_empty() {
        1.0
    } else {
        (0..m.len().isqrt())
            .map(|row| m[row] * cofactor(m, 0, row))
            .sum()
    }
}

fn cofactor(m: &[f64], column: usize, row: usize) -> f64 {
    let size = m.len().isqrt();
    let minor = (0..m.len())
        .filter(|n| n / size != column && n % size != row)
        .map(|n| m[n]);
    [1.0, -1.0][(column + row) % 2] * determinant(&minor.collect::<Vec<_>>())
}

#[test]
fn matrices() {
    let shapes = (2..=4).flat_map(|columns| (2..=4).map(move |rows| (columns, rows)));
    for ((columns, rows), float) in shapes.flat_map(|shape| FLOATS.map(|float| (shape, float))) {
        let matrix = (columns, rows);
        let size = columns * rows;
        let third = 2 + (columns + rows) % 3;
        let run =
            |name, operands: &[Shape], result, reference: &dyn Fn(&[f64]) -> Option<Vec<f64>>| {
                let count = operands.iter().map(|shape| shape.0 * shape.1).sum();
                check(
                    &on_matrices(name, float, operands, result),
                    float,
                    count,
                    reference,
                );
            };
        run("OpMatrixTimesScalar", &[matrix, (1, 1)], matrix, &|x| {
            Some(product(&x[..size], size, &x[size..]))
        });
        run(
            "OpMatrixTimesVector",
            &[matrix, (1, columns)],
            (1, rows),
            &|x| Some(product(&x[..size], rows, &x[size..])),
        );
        run(
            "OpVectorTimesMatrix",
            &[(1, rows), matrix],
            (1, columns),
            &|x| Some(product(&x[..rows], 1, &x[rows..])),
        );
        run("OpOuterProduct", &[(1, rows), (1, columns)], matrix, &|x| {
            Some(product(&x[..rows], rows, &x[rows..]))
        });
        run(
            "OpMatrixTimesMatrix",
            &[matrix, (third, columns)],
            (third, rows),
            &|x| Some(product(&x[..size], rows, &x[size..])),
        );
        run("OpTranspose", &[matrix], (rows, columns), &|x| {
            Some(
                (0..size)
                    .map(|n| x[n % columns * rows + n / columns])
                    .collect(),
            )
        });
        if columns == rows {
            run("Determinant", &[matrix], (1, 1), &|x| {
                Some(vec![determinant(x)])
            });
            run("MatrixInverse", &[matrix], matrix, &|x| {
                let inverse = (0..size).map(|n| cofactor(x, n % rows, n / rows) / determinant(x));
                (determinant(x).abs() >= 2.0).then(|| inverse.collect())
            });
        }
    }
}

#[test]
fn composites() {
    let rng = &mut Rng::with_seed(1);
    let rows: Vec<_> = (0..64)
        .map(|n| {
            (0..6)
                .map(|_| rng.u16(..).into())
                .chain([n % 4])
                .collect::<Vec<_>>()
        })
        .collect();
    type Reference = fn(&[u64]) -> Vec<u64>;
    let table: [(&str, &str, Reference); 6] = [
        ("u16", "%r = OpVectorExtractDynamic %u16 %a %c", |x| {
            vec![x[x[6] as usize]]
        }),
        (
            "v4u16",
            "%r = OpVectorInsertDynamic %v4u16 %a %u16_7 %c",
            |x| {
                (0..4)
                    .map(|n| if n == x[6] { 7 } else { x[n as usize] })
                    .collect()
            },
        ),
        ("v3u16", "%r = OpVectorShuffle %v3u16 %a %b 5 0 3", |x| {
            vec![x[5], x[0], x[3]]
        }),
        ("v4u16", "%r = OpCompositeInsert %v4u16 %u16_7 %a 2", |x| {
            vec![x[0], x[1], 7, x[3]]
        }),
        (
            "v4u16",
            "%r = OpCompositeConstruct %v4u16 %u16_1 %b %u16_2",
            |x| vec![1, x[4], x[5], 2],
        ),
        (
            "v4u16 v2u16",
            "%two = OpCompositeConstruct %twice %b %b\n%all = OpCompositeConstruct %nest %a %two
            %new = OpCompositeInsert %nest %u16_7 %all 1 1 0
            %twin = OpCopyLogical %other %new
            %r = OpCompositeExtract %v4u16 %twin 0
            %s = OpCompositeExtract %v2u16 %twin 1 1",
            |x| vec![x[0], x[1], x[2], x[3], 7, x[5]],
        ),
    ];
    for (results, body, reference) in table {
        let mut kernel = Kernel::new(format!("v4u16 v2u16 u64 -> {results}"), body);
        kernel.declarations =
            "\n\n%twice = OpTypeArray %v2u16 %u32_2\n%nest = OpTypeStruct %v4u16 %twice\n"
                .to_owned()
                + "%other = OpTypeStruct %v4u16 %twice";
        kernel.equals(rows.clone(), |row| Some(reference(row)));
    }
}
