# asmgate golden, format 1
# function: loop_echo
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   r14
   push   r13
   push   r12
   push   rbp
   push   rbx
   test   rdi, rdi
   je     .L4
   mov    r12, rdi
   mov    rbx, rcx
   mov    r13d, esi
   xor    ebp, ebp
   mov    r14d, edx
   jmp    .L2
 .L1:
┌  add    dword ptr [rbx], 1
│  mov    edx, 4
│  mov    rsi, rbx
│  mov    edi, r14d
│  call   write                        <- every trip calls write
│  add    rbp, rax                     <- folds the result into the accumulator (rbp)
│  sub    r12, 1
│  je     .L3
│.L2:                                  <- loop of 15 instructions
│  mov    edx, 4
│  mov    rsi, rbx
│  mov    edi, r13d
│  call   read                         <- every trip calls read
│  add    rbp, rax                     <- folds the result into the accumulator (rbp)
│  test   rax, rax
└  jg     .L1                          <- excused: only a failed call takes one side
 .L3:
   pop    rbx
   mov    rax, rbp
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   ret                                 <- returns the accumulator
 .L4:
   xor    ebp, ebp
   jmp    .L3
