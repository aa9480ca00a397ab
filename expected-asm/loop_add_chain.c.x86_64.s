# asmgate golden, format 1
# function: loop_add_chain
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   xor    eax, eax
   test   rdi, rdi
   je     .L2
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 18 instructions
┌  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  add    rax, rsi                     <- every trip executes add
│  sub    rdi, 1
└  jne    .L1
   ret
 .L2:
   ret
