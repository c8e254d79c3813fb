//! A case as a shader. The constant `n` is named `%cn`.

use crate::{Case, Class, ELEMENTS, ITERATIONS, Site};

/// A workgroup barrier that orders workgroup memory.
const BARRIER: &str = "OpControlBarrier %c2 %c2 %c264";
const GREATEST_CONSTANT: u32 = 264;

impl Site {
    /// Appends code that computes the index, runs what `body` makes of that if the test passes, and
    /// then waits at a barrier.
    fn write(&self, code: &mut String, name: &str, body: impl FnOnce(&str) -> String) {
        let index = self.index.write(code);
        let test = self.test.write(code);
        let comparison = match self.limit {
            Some(limit) => format!("{test} %c{limit}"),
            None => "%c0 %c1".into(),
        };
        let body = body(&index);
        *code += &format!(
            "%{name}_condition = OpULessThan %bool {comparison}
            OpSelectionMerge %{name}_end None
            OpBranchConditional %{name}_condition %{name} %{name}_end
            %{name} = OpLabel
            {body}
            OpBranch %{name}_end
            %{name}_end = OpLabel
            {BARRIER}\n"
        );
    }
}

impl Case {
    /// The instruction that gives the address of a component. A buffer is read from one variable
    /// and written to another, and any other memory is one variable.
    fn pointer(&self, buffer: &str, index: &str, component: usize) -> String {
        match self.class {
            Class::StorageBuffer => {
                format!("OpAccessChain %component_pointer {buffer} %c0 {index} %c{component}")
            }
            _ => format!("OpAccessChain %component_pointer %memory {index} %c{component}"),
        }
    }

    /// The opcode that converts between a word and a component.
    fn conversion(&self) -> &'static str {
        if self.component_bytes == 4 {
            "OpCopyObject"
        } else {
            "OpUConvert"
        }
    }

    /// The values come first, so that the stores stand next to each other.
    fn stores(&self, index: &str) -> String {
        let bits = 8 * self.component_bytes;
        let convert = self.conversion();
        let mut code = format!("%times_seven = OpIMul %u32 {index} %c7\n");
        for n in 0..self.used_components {
            code += &format!("%word{n} = OpIAdd %u32 %times_seven %c{}\n", n + 1);
            code += &format!("%value{n} = {convert} %u{bits} %word{n}\n");
        }
        for n in 0..self.used_components {
            code += &format!("%to{n} = {}\n", self.pointer("%written", index, n));
            code += &format!("OpStore %to{n} %value{n}\n");
        }
        code
    }

    /// The loads stand next to each other, and what they find is then kept in `%loaded`.
    fn loads(&self, index: &str) -> String {
        let bits = 8 * self.component_bytes;
        let convert = self.conversion();
        let mut code = String::new();
        for n in 0..self.used_components {
            code += &format!("%from{n} = {}\n", self.pointer("%read", index, n));
            code += &format!("%found{n} = OpLoad %u{bits} %from{n}\n");
        }
        for n in 0..self.used_components {
            code += &format!(
                "%slot{n} = OpIAdd %u32 %first_slot %c{n}
                %out{n} = OpAccessChain %word_pointer %loaded %c0 %slot{n}
                %found_word{n} = {convert} %u32 %found{n}
                OpStore %out{n} %found_word{n}\n"
            );
        }
        code
    }

    fn decorations(&self) -> String {
        if self.class != Class::StorageBuffer {
            return String::new();
        }
        format!(
            "OpDecorate %element ArrayStride {}
            OpDecorate %array ArrayStride {}
            OpMemberDecorate %block 0 Offset 0
            OpDecorate %block Block
            OpDecorate %read Binding 0
            OpDecorate %written Binding 1",
            self.component_bytes,
            self.element_bytes(),
        )
    }

    fn variables(&self) -> String {
        match self.class {
            Class::StorageBuffer => "%array = OpTypeRuntimeArray %element
                %block = OpTypeStruct %array
                %block_pointer = OpTypePointer StorageBuffer %block
                %read = OpVariable %block_pointer StorageBuffer
                %written = OpVariable %block_pointer StorageBuffer"
                .into(),
            class => format!(
                "%array = OpTypeArray %element %c{ELEMENTS}
                %array_pointer = OpTypePointer {class:?} %array
                %memory = OpVariable %array_pointer {class:?}"
            ),
        }
    }

    pub fn assembly(&self) -> String {
        let [x, y, z] = self.workgroup_size;
        let invocations = self.invocations();
        let class = self.class;
        let bits = 8 * self.component_bytes;
        let components = self.components;
        let used_components = self.used_components;
        let decorations = self.decorations();
        let variables = self.variables();
        let constant = |n: u32| format!("%c{n} = OpConstant %u32 {n}\n");
        let constants: String = (0..=GREATEST_CONSTANT).map(constant).collect();
        let mut body = String::new();
        self.store
            .write(&mut body, "store", |index| self.stores(index));
        self.load
            .write(&mut body, "load", |index| self.loads(index));
        format!(
            r#"OpCapability Shader
            %glsl = OpExtInstImport "GLSL.std.450"
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main"
            OpExecutionMode %main LocalSize {x} {y} {z}
            OpDecorate %local_id_input BuiltIn LocalInvocationId
            OpDecorate %local_index_input BuiltIn LocalInvocationIndex
            OpDecorate %workgroup_id_input BuiltIn WorkgroupId
            OpDecorate %workgroups_input BuiltIn NumWorkgroups
            OpDecorate %loaded Binding 2
            {decorations}

            %void = OpTypeVoid
            %bool = OpTypeBool
            %main_type = OpTypeFunction %void
            %u8 = OpTypeInt 8 0
            %u16 = OpTypeInt 16 0
            %u32 = OpTypeInt 32 0
            %u64 = OpTypeInt 64 0
            %v3u32 = OpTypeVector %u32 3
            {constants}
            %vector_input = OpTypePointer Input %v3u32
            %scalar_input = OpTypePointer Input %u32
            %local_id_input = OpVariable %vector_input Input
            %local_index_input = OpVariable %scalar_input Input
            %workgroup_id_input = OpVariable %vector_input Input
            %workgroups_input = OpVariable %vector_input Input
            %element = OpTypeArray %u{bits} %c{components}
            %component_pointer = OpTypePointer {class:?} %u{bits}
            {variables}
            %words = OpTypeRuntimeArray %u32
            %results = OpTypeStruct %words
            %results_pointer = OpTypePointer StorageBuffer %results
            %word_pointer = OpTypePointer StorageBuffer %u32
            %loaded = OpVariable %results_pointer StorageBuffer

            %main = OpFunction %void None %main_type
            %start = OpLabel
            %local_id = OpLoad %v3u32 %local_id_input
            %x = OpCompositeExtract %u32 %local_id 0
            %y = OpCompositeExtract %u32 %local_id 1
            %z = OpCompositeExtract %u32 %local_id 2
            %local_index = OpLoad %u32 %local_index_input
            %workgroup_id = OpLoad %v3u32 %workgroup_id_input
            %workgroup = OpCompositeExtract %u32 %workgroup_id 0
            %workgroups = OpLoad %v3u32 %workgroups_input
            %iterations = OpCompositeExtract %u32 %workgroups 0
            OpBranch %top

            %top = OpLabel
            %iteration = OpPhi %u32 %c0 %start %next %latch
            OpLoopMerge %end %latch None
            OpBranch %body
            %body = OpLabel
            %earlier_rounds = OpIMul %u32 %workgroup %c{ITERATIONS}
            %round = OpIAdd %u32 %earlier_rounds %iteration
            %earlier_rows = OpIMul %u32 %round %c{invocations}
            %row = OpIAdd %u32 %earlier_rows %local_index
            %first_slot = OpIMul %u32 %row %c{used_components}
            {body}
            OpBranch %latch
            %latch = OpLabel
            %next = OpIAdd %u32 %iteration %c1
            %goes_on = OpULessThan %bool %next %iterations
            OpBranchConditional %goes_on %top %end

            %end = OpLabel
            OpReturn
            OpFunctionEnd"#
        )
    }
}
