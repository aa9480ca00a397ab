# asmgate golden, format 1
# function: loop_add_chain
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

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
│  dec    rdi
└  jne    .L1
 .L2:
   ret
