# asmgate golden, format 1
# function: getpid_raw
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   mov    w16, #0x14
   svc    #0x80                        <- makes the getpid system call
   ret
