# asmgate golden, format 1
# function: loop_add_chain
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x2, x0
   mov    x0, #0
   cbz    x2, .L2
   nop
 .L1:                                  <- loop of 18 instructions
┌  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  add    x0, x0, x1                   <- every trip executes add
│  subs   x2, x2, #1
└  b.ne   .L1
 .L2:
   ret
