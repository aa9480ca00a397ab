# asmgate golden, format 1
# function: loop_walk
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   test   rdi, rdi
   je     .L2
   xor    eax, eax
   xor    edx, edx
   nop    dword ptr [rax]
 .L1:                                  <- loop of 5 instructions
┌  lea    rax, [rsi + rax*8]
│  mov    rax, qword ptr [rax]         <- every trip loads through argument 2
│  add    rdx, rax                     <- folds the result into the accumulator (rdx)
│  sub    rdi, 1
└  jne    .L1
   mov    rax, rdx
   ret                                 <- returns the accumulator
 .L2:
   xor    edx, edx
   mov    rax, rdx
   ret
