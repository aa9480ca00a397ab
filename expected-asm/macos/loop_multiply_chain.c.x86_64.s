# asmgate golden, format 1
# function: loop_multiply_chain
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   mov    eax, 1
   test   rdi, rdi
   je     .L2
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 18 instructions
┌  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  imul   rax, rsi                     <- every trip executes *mul
│  dec    rdi
└  jne    .L1
 .L2:
   ret
