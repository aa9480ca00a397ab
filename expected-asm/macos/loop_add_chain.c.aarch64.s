# asmgate golden, format 1
# function: loop_add_chain
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   mov    x8, #0
   cbz    x0, .L2
 .L1:                                  <- loop of 18 instructions
┌  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  add    x8, x8, x1                   <- every trip executes add
│  subs   x0, x0, #1
└  b.ne   .L1
 .L2:
   mov    x0, x8
   ret
