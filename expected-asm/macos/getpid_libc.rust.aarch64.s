# asmgate golden, format 1
# function: getpid_libc
# arch: aarch64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   stp    x29, x30, [sp, #-0x10]!
   mov    x29, sp
   bl     getpid                       <- calls getpid
   sxtw   x0, w0
   ldp    x29, x30, [sp], #0x10
   ret
