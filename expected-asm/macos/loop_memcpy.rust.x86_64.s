# asmgate golden, format 1
# function: loop_memcpy
# arch: x86_64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   push   rbp
   mov    rbp, rsp
   push   r15
   push   r14
   push   r13
   push   r12
   push   rbx
   push   rax
   test   rdi, rdi
   je     .L2
   mov    rbx, rcx
   mov    r14, rdx
   mov    r15, rsi
   mov    r13, rdi
   xor    r12d, r12d
   nop    word ptr cs:[rax + rax]
   nop    dword ptr [rax]
 .L1:                                  <- loop of 11 instructions
┌  mov    rdi, r14
│  mov    rsi, r15
│  mov    rdx, rbx
│  call   memcpy                       <- every trip calls memcpy
│  add    r12, rbx
│  movzx  eax, byte ptr [r14]          <- loads the bytes that memcpy wrote
│  add    rax, r12                     <- folds the bytes into the accumulator (r12)
│  movzx  r12d, byte ptr [r14 + rbx - 1]  <- loads the bytes that memcpy wrote
│  add    r12, rax                     <- folds the bytes into the accumulator (r12)
│  dec    r13
└  jne    .L1
   jmp    .L3
 .L2:
   xor    r12d, r12d
 .L3:
   mov    rax, r12
   add    rsp, 8
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
