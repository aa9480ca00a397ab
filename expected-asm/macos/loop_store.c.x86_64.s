# asmgate golden, format 1
# function: loop_store
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   test   rdi, rdi
   je     .L1
   push   r15
   push   r14
   push   rbx
   mov    r8d, edi
   and    r8d, 3
   cmp    rdi, 4
   jae    .L2
   xor    r9d, r9d
   xor    eax, eax
   jmp    .L4
 .L1:
   xor    eax, eax
   ret
 .L2:
   and    rdi, 0xfffffffffffffffc
   lea    r10, [rdx + rdx*2]
   lea    r11, [rdx*4]
   xor    r9d, r9d
   mov    rbx, rsi
   xor    eax, eax
   nop    dword ptr [rax]
 .L3:                                  <- loop of 16 instructions
┌  mov    byte ptr [rbx], cl           <- every trip stores through argument 2
│  movzx  r14d, byte ptr [rbx]         <- every trip loads through argument 2
│  add    r14, rax                     <- folds the result into the accumulator (rax)
│  mov    byte ptr [rbx + rdx], cl     <- every trip stores through argument 2
│  movzx  eax, byte ptr [rbx + rdx]    <- every trip loads through argument 2
│  mov    byte ptr [rbx + rdx*2], cl   <- every trip stores through argument 2
│  movzx  r15d, byte ptr [rbx + rdx*2]  <- every trip loads through argument 2
│  add    r15, rax
│  add    r15, r14                     <- folds the result into the accumulator (rax)
│  mov    byte ptr [rbx + r10], cl     <- every trip stores through argument 2
│  movzx  eax, byte ptr [rbx + r10]    <- every trip loads through argument 2
│  add    rax, r15                     <- folds the result into the accumulator (rax)
│  add    r9, 4
│  add    rbx, r11
│  cmp    rdi, r9
└  jne    .L3
 .L4:
   test   r8, r8
   je     .L6
   imul   r9, rdx
   add    rsi, r9
   nop    word ptr cs:[rax + rax]
 .L5:                                  <- loop of 6 instructions
┌  mov    byte ptr [rsi], cl           <- every trip stores through argument 2
│  movzx  edi, byte ptr [rsi]          <- every trip loads through argument 2
│  add    rax, rdi                     <- folds the result into the accumulator (rax)
│  add    rsi, rdx
│  dec    r8
└  jne    .L5
 .L6:
   pop    rbx
   pop    r14
   pop    r15
   ret                                 <- returns the accumulator
