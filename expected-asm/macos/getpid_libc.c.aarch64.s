# asmgate golden, format 1
# function: getpid_libc
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    x29, x30, [sp, #-0x10]!
   mov    x29, sp
   bl     getpid                       <- calls getpid
   sxtw   x0, w0
   ldp    x29, x30, [sp], #0x10
   ret
