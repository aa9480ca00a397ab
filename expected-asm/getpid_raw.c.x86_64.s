# asmgate golden, format 1
# function: getpid_raw
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    eax, 0x27
   syscall                             <- makes the getpid system call
   ret
