# asmgate golden, format 1
# function: loop_mapped_read
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   test   rdi, rdi
   je     .L2
   push   rbp
   mov    rdx, rsi
   mov    rcx, rdi
   xor    esi, esi
   push   rbx
   nop
 .L1:                                  <- loop of 18 instructions
┌  mov    rax, qword ptr [rdx]         <- every trip loads through argument 2
│  mov    rbp, qword ptr [rdx + 8]     <- every trip loads through argument 2
│  mov    rbx, qword ptr [rdx + 0x10]  <- every trip loads through argument 2
│  mov    r11, qword ptr [rdx + 0x18]  <- every trip loads through argument 2
│  add    rax, rbp
│  mov    r10, qword ptr [rdx + 0x20]  <- every trip loads through argument 2
│  mov    r9, qword ptr [rdx + 0x28]   <- every trip loads through argument 2
│  add    rax, rbx
│  mov    r8, qword ptr [rdx + 0x30]   <- every trip loads through argument 2
│  mov    rdi, qword ptr [rdx + 0x38]  <- every trip loads through argument 2
│  add    rax, r11
│  add    rax, r10
│  add    rax, r9
│  add    rax, r8
│  add    rax, rdi
│  add    rsi, rax                     <- folds the result into the accumulator (rsi)
│  sub    rcx, 1
└  jne    .L1
   mov    rax, rsi
   pop    rbx
   pop    rbp
   ret                                 <- returns the accumulator
 .L2:
   xor    eax, eax
   ret
