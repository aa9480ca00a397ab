# asmgate golden, format 1
# function: getpid_libc
# arch: x86_64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   push   rbp
   mov    rbp, rsp
   call   getpid                       <- calls getpid
   cdqe
   pop    rbp
   ret
