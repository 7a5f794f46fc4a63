@echo off
rem For scripts written for harness-courier. It runs the courier.exe beside it, or else the one on PATH.
setlocal
set "courier=courier.exe"
if exist "%~dp0courier.exe" set "courier=%~dp0courier.exe"
"%courier%" %*
exit /b %errorlevel%
