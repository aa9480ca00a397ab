# asmgate golden, format 1
# function: loop_clock
# arch: x86_64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   push   r15
   push   r14
   push   r12
   push   rbx
   sub    rsp, 0x18
   test   rdi, rdi
   je     .L2
   mov    r14, rdi
   xor    ebx, ebx
   lea    r15, [rsp + 8]
   mov    r12, qword ptr [rip + clock_gettime@got]
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 6 instructions
┌  mov    edi, 1
│  mov    rsi, r15
│  call   r12                          <- every trip calls clock_gettime
│  add    rbx, qword ptr [rsp + 0x10]  <- folds the bytes into the accumulator (rbx); loads the bytes that clock_gettime wrote
│  dec    r14
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 0x18
   pop    rbx
   pop    r12
   pop    r14
   pop    r15
   ret                                 <- returns the accumulator
