# asmgate golden, format 1
# function: loop_pread
# arch: x86_64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   push   rbp
   push   r15
   push   r14
   push   r13
   push   r12
   push   rbx
   push   rax
   test   rdi, rdi
   je     .L2
   mov    rbx, r8
   mov    r14, rcx
   mov    r15, rdx
   mov    r12, rsi
   mov    r13, rdi
   xor    ebp, ebp
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 12 instructions
┌  mov    edi, r12d
│  mov    rsi, r15
│  mov    rdx, r14
│  mov    rcx, rbx
│  call   qword ptr [rip + pread@got]  <- every trip calls pread
│  add    rax, rbp                     <- folds the result into the accumulator (rbp)
│  movzx  ecx, byte ptr [r15]          <- loads the bytes that pread wrote
│  movzx  ebp, byte ptr [r15 + r14 - 1]  <- loads the bytes that pread wrote
│  add    rbp, rcx
│  add    rbp, rax                     <- folds the bytes into the accumulator (rbp)
│  dec    r13
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebp, ebp
 .L3:
   mov    rax, rbp
   add    rsp, 8
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
