# asmgate golden, format 1
# function: loop_multiply_chain
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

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
│  sub    rdi, 1
└  jne    .L1
   ret
 .L2:
   ret
