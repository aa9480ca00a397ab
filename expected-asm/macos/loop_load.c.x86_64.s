# asmgate golden, format 1
# function: loop_load
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   test   rdi, rdi
   je     .L1
   push   r14
   push   rbx
   mov    ecx, edi
   and    ecx, 3
   cmp    rdi, 4
   jae    .L2
   xor    r8d, r8d
   xor    eax, eax
   jmp    .L4
 .L1:
   xor    eax, eax
   ret
 .L2:
   and    rdi, 0xfffffffffffffffc
   lea    r9, [rdx + rdx*2]
   lea    r10, [rdx*4]
   xor    r8d, r8d
   mov    r11, rsi
   xor    eax, eax
   nop    word ptr cs:[rax + rax]
 .L3:                                  <- loop of 12 instructions
┌  movzx  ebx, byte ptr [r11]          <- every trip loads through argument 2
│  add    rbx, rax                     <- folds the result into the accumulator (rax)
│  movzx  eax, byte ptr [r11 + rdx]    <- every trip loads through argument 2
│  movzx  r14d, byte ptr [r11 + rdx*2]  <- every trip loads through argument 2
│  add    r14, rax
│  add    r14, rbx                     <- folds the result into the accumulator (rax)
│  movzx  eax, byte ptr [r11 + r9]     <- every trip loads through argument 2
│  add    rax, r14                     <- folds the result into the accumulator (rax)
│  add    r8, 4
│  add    r11, r10
│  cmp    rdi, r8
└  jne    .L3
 .L4:
   test   rcx, rcx
   je     .L6
   imul   r8, rdx
   add    rsi, r8
   nop    word ptr [rax + rax]
 .L5:                                  <- loop of 5 instructions
┌  movzx  edi, byte ptr [rsi]          <- every trip loads through argument 2
│  add    rax, rdi                     <- folds the result into the accumulator (rax)
│  add    rsi, rdx
│  dec    rcx
└  jne    .L5
 .L6:
   pop    rbx
   pop    r14
   ret                                 <- returns the accumulator
